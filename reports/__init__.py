"""What people read: terminal tables, charts and pages."""
