"""This package makes tables, figures and pages. Nothing here runs an agent."""
