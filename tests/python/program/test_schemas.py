import runpy
from pathlib import Path

GENERATOR = Path(__file__).resolve().parents[3] / "tools/generate_schemas.py"


def test_the_schema_table_is_pytorchs():
    generator = runpy.run_path(str(GENERATOR))
    ours = generator["TABLE"].read_text().splitlines()
    # Other tests make PyTorch register further operators, which we need not know.
    known = set(ours)
    assert ours == [line for line in generator["schema_lines"]() if line in known]
    assert len(ours) > 2000
