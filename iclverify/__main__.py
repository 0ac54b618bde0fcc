import sys
from pathlib import Path

from iclverify.main import main

# `python -m` puts the working folder first on the path, where a user's theory.py would hide ours.
if Path(sys.path[0]) == Path.cwd() != Path(__file__).resolve().parent.parent:
    del sys.path[0]
raise SystemExit(main())
