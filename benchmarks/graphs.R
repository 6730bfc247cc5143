# dagitty's side of graphs.py. Prints the seconds spent reading and searching, then one valid set.
library(dagitty)
arguments <- commandArgs(trailingOnly = TRUE)
text <- paste(readLines(arguments[1]), collapse = "\n")
invisible(dagitty("dag { a -> b }"))  # starts the JavaScript engine outside the timing
started <- Sys.time()
sets <- adjustmentSets(dagitty(text), type = arguments[2], max.results = 1)
cat(as.numeric(Sys.time() - started, units = "secs"), sets[[1]], "\n")
