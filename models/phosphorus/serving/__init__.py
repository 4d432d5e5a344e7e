"""The model that serves: its parts, how they are fitted, and what it says of a finished or planned heat."""
