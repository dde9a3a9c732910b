"""S3 and a folder behind one small interface."""
