from iclverify.main import main

raise SystemExit(main())
