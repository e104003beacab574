"""Reading and editing JavaScript and TypeScript."""
