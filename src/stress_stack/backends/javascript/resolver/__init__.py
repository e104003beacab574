"""What JavaScript and TypeScript files import, call and extend."""
