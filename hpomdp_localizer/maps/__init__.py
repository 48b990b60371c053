"""Nav2 maps, the places in them, and buildings of several floors."""
