import sys
from pathlib import Path

# `python -m` puts the working folder first on the path, where a user's theory.py would hide ours.
if Path(sys.path[0]) == Path.cwd() != Path(__file__).resolve().parent.parent:
    del sys.path[0]

from iclverify.main import main

raise SystemExit(main())
