"""Output: summaries as text, HTML, LaTeX and Markdown, and the style of plots."""
