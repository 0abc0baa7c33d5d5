"""A verdict as text, Markdown, JUnit and JSON."""
