// Command bareput is what a durable put costs a Go program that checks nothing. Its argument is a
// folder that holds tmp and ready.
package main

import (
	"os"
	"strconv"
	"syscall"
)

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func open(path string, flags int) int {
	fd, err := syscall.Open(path, flags, 0o600)
	check(err)
	return fd
}

func main() {
	tmp, ready, name := os.Args[1]+"/tmp/", os.Args[1]+"/ready/", strconv.Itoa(os.Getpid())
	file := open(tmp+name, syscall.O_CREAT|syscall.O_WRONLY)
	_, err := syscall.Write(file, make([]byte, 220))
	check(err)
	check(syscall.Fsync(file))
	check(syscall.Rename(tmp+name, ready+name))
	check(syscall.Fsync(open(ready, 0)))
	check(syscall.Fsync(open(tmp, 0)))
}
