"""The generated references in docs/ match the source."""

import runpy

from harness import ROOT


def test_generated_references_are_current():
    generator = runpy.run_path(str(ROOT / "scripts/generate_references.py"))
    for page_path, expected_text in generator["render_pages"]().items():
        assert page_path.read_text() == expected_text, "Run `python scripts/generate_references.py`."
