"""The notebook's front end. Only this folder needs the extra "widget"."""
