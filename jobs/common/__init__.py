"""What the commands share: groups of options, their folders, their workers and their progress bars."""
