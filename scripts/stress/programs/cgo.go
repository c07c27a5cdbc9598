// Goroutines allocate in C and free each other's blocks while the runtime preempts them with
// signals. It runs itself once more as a child, and each process leaves 8 blocks of 777 bytes.
package main

// #include <stdlib.h>
// #include <string.h>
import "C"

import (
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"sync/atomic"
	"unsafe"
)

const workers = 8

var slots [4]unsafe.Pointer

func work(sums chan<- int) {
	// The thread ends with the goroutine.
	runtime.LockOSThread()
	sum := 0
	for i := 0; i < 20000; i++ {
		text := C.CString(strings.Repeat("x", i%300))
		sum += int(C.strlen(text))
		C.free(atomic.SwapPointer(&slots[i%len(slots)], unsafe.Pointer(text)))
		if i%5000 == 0 {
			runtime.GC()
		}
	}
	C.calloc(1, 777)
	sums <- sum
}

func main() {
	sums := make(chan int)
	for i := 0; i < workers; i++ {
		go work(sums)
	}
	if len(os.Args) == 1 {
		output, err := exec.Command(os.Args[0], "child").CombinedOutput()
		if err != nil {
			panic(fmt.Sprint(err, string(output)))
		}
		fmt.Printf("child: %s", output)
	}
	total := 0
	for i := 0; i < workers; i++ {
		total += <-sums
	}
	fmt.Println(total)
}
