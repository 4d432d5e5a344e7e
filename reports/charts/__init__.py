"""Charts whose titles state their finding. Shape and weight carry the meaning, so they read in greyscale."""
