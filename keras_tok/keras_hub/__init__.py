"""Our layers as keras-hub's. Only the modules in this folder import keras-hub."""
