"""What releases have promised: public names, and stores that every later version must open."""
