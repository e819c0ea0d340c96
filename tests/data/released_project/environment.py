"""behave's hooks. Rackproof needs only this one."""

from rackproof.runner import start_run


def before_all(context):
    start_run(context)
