"""Drawing the answers of the analysis: in the terminal, as pictures, and as one HTML file."""
