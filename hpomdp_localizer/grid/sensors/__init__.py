"""The sensors of a grid model. Each is a module that meets `sensor.Sensor`."""
