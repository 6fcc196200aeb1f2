"""Give a dataset back as a file for a spreadsheet, a script or MATLAB."""
