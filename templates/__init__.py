"""The layout of reports and pages, and the sentences made from stored facts."""
