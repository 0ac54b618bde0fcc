"""Any program needs these, which are no mathematics: files, a limit on steps, and printing text and digits."""
