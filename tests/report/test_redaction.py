"""Test that redaction removes credentials and no other text."""

import pytest

from rackproof.report.redaction import redact_credentials

SECRET = "opensesame0123456789abcdefghijklmn"


@pytest.mark.parametrize(
    "text",
    [
        "token: @\nafter",
        '{"token":"@"} after',
        "client-key-data: @\nafter",
        "GET http://127.0.0.1:1/?token=@&after",
        "--password=@ after",
        "train --password @ after",
        "train --hf-token 'two @' after",
        "args:\n- --api-key\n- @\n- after",
        "args: [--api-key, @, after]",
        '["--token", "@", "after"]',
        "SECRET_KEY_BASE=@ after",
        "- name: DB_PASSWORD\n  value: correct horse @\n- name: after",
        "db:\n  password: correct horse @\nafter",
        'password: "two @"\nafter',
        "Authorization: Bearer @ after",
        "https://me:@\0example.com after",
        "env:\n- name: HF_TOKEN\n  value: @\n- name: after",
        "- name: WANDB_API_KEY\n  value: '@'\n- name: after",
        "- name: SSH_KEY\n  value: |\n    first\n    @\n- name: after",
        r"{\"name\":\"AWS_SECRET_ACCESS_KEY\",\"value\":\"@\"} after",
        "-----BEGIN EC PRIVATE KEY-----\n@\n-----END EC PRIVATE KEY-----\nafter",
        "eyJhbGciOiJSUzI1NiJ9.@.signed after",
        "hf_@ after",
        "apiVersion: v1\ndata:\n  one: first\n  two: @\nkind: Secret\nafter",
        '{"kind": "Secret", "stringData": {"one": "}", "two": "@"}, "after": 1}',
    ],
)
def test_credential_is_redacted_and_following_text_is_preserved(text):
    redacted_text = redact_credentials(text.replace("@", SECRET).replace("\0", "@"))
    assert SECRET not in redacted_text
    assert "after" in redacted_text


@pytest.mark.parametrize(
    "text",
    [
        "tolerations:\n- key: nvidia.com/gpu\n  value: present",
        "automountServiceAccountToken: false",
        "serviceAccountToken:\n  path: token",
        "secretName: certificates\ntopologyKey: rack",
        "serve --use-token --port 80 --token-file /run/token",
        "kind: ConfigMap\ndata:\n  size: large",
        'Kueue says: topology "default" allows to fit only 2 out of 3 pod(s) https://127.0.0.1:6443/apis',
    ],
)
def test_text_without_credentials_is_unchanged(text):
    assert redact_credentials(text) == text
