// Command stdioserver is the benchmark's upstream as a local server.
package main

import (
	"log"
	"os"

	"github.com/toolwicket/toolwicket/bench/internal/upstream"
)

func main() {
	if err := upstream.ServeStdio(os.Stdin, os.Stdout); err != nil {
		log.Fatal(err)
	}
}
