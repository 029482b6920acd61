package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
)

// megabytes reads a figure of a process, such as VmRSS. It is 0 once the process has ended.
func megabytes(pid int, figure string) float64 {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	_, rest, _ := strings.Cut(string(status), figure+":")
	var kilobytes float64
	_, _ = fmt.Sscan(rest, &kilobytes)
	return kilobytes / 1024
}

// treeMegabytes is the resident memory of a process and its descendants.
func treeMegabytes(pid int) float64 {
	total := megabytes(pid, "VmRSS")
	threads, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/children", pid))
	for _, thread := range threads {
		children, _ := os.ReadFile(thread)
		for child := range strings.FieldsSeq(string(children)) {
			if id, err := strconv.Atoi(child); err == nil {
				total += treeMegabytes(id)
			}
		}
	}
	return total
}
