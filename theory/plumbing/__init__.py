"""What any program needs, and is no mathematics: files, deadlines, and printing text and digits."""
