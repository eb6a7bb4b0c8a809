"""The forest plot: what it says (`content`), where that falls (`layout`), its marks (`chart`) and its tab."""
