"""What smoothed driving teaches a grid model: each module counts and maximises one part."""
