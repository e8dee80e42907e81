// The HTTP example's pages and time limits, on net/http.
package main

import (
	"flag"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"runtime"
	"time"
)

const timeLimit = 30 * time.Second

var yielding = flag.Bool("yielding", false, "makes /compute yield every 100 µs")

func serve(response http.ResponseWriter, request *http.Request) {
	response.Header().Set("Content-Type", "text/plain")
	switch request.URL.Path {
	case "/":
		io.WriteString(response, "Hello from rouse\n")
	case "/compute":
		for slice := 0; slice < 10; slice++ {
			if *yielding && slice > 0 {
				runtime.Gosched()
			}
			for start := time.Now(); time.Since(start) < 100*time.Microsecond; {
			}
		}
		io.WriteString(response, "Computed for 1 ms\n")
	default:
		response.WriteHeader(http.StatusNotFound)
		io.WriteString(response, "there is no such page\n")
	}
}

func main() {
	port := flag.Int("port", 8080, "0 takes a free port")
	workers := flag.Int("workers", runtime.NumCPU(), "the value for GOMAXPROCS")
	flag.Parse()
	runtime.GOMAXPROCS(*workers)

	listener, err := net.Listen("tcp", fmt.Sprintf("127.0.0.1:%d", *port))
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println("listening on", listener.Addr())
	server := http.Server{
		Handler:        http.HandlerFunc(serve),
		IdleTimeout:    timeLimit,
		ReadTimeout:    timeLimit,
		WriteTimeout:   timeLimit,
		MaxHeaderBytes: 8 * 1024,
	}
	log.Fatal(server.Serve(listener))
}
