from jaxbv.cli.main import main

raise SystemExit(main())
