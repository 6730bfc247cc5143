"""From a source file to baseline data and outcomes. Only this package reads the source."""
