"""The plant page: the present state, the reports and the answers to questions, as HTML and JSON. It only reads."""
