"""The report: a store as one HTML file that opens offline and may be passed on."""
