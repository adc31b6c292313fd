"""What a message can ask for besides changes: answers, definitions and operations."""
