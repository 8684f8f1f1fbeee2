"""The entry points that `import monoreg` offers."""
