"""What any program needs, and is no mathematics: files, a limit on steps, and printing text and digits."""
