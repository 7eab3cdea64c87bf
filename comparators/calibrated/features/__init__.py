"""The network's inputs. `feature_names.py` lists them all."""
