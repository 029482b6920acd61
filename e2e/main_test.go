package e2e

import (
	"flag"
	"runtime"
	"strconv"
	"testing"

	"drover/e2e/browser"
)

func TestMain(m *testing.M) {
	// These tests spend much of their time waiting for a page to follow the cloud, so two share each core unless
	// -parallel says otherwise.
	if err := flag.Set("test.parallel", strconv.Itoa(2*runtime.GOMAXPROCS(0))); err != nil {
		panic(err)
	}
	browser.Main(m)
}

// slow leaves a test to make test-all.
func slow(t *testing.T) {
	t.Helper()
	if testing.Short() {
		t.Skip("slow: make test-all runs it")
	}
}
