"""An outside sample, which undoes selection or carries an effect to another population."""
