// Command peers sets OpenTofu and gcloud beside Drover, on one sandbox.
//
//	e2e/peers/run [-only REGEXP] check    the three agree about what is in the cloud
//	e2e/peers/run [-runs N] bench         a table of their times and memory, and then the campaign
//	e2e/peers/run campaign                the time of a campaign over many groups, beside the least that it could take
//
// Both tools call Google whatever their settings say, so the program refuses to
// start where there is any network but loopback. The script provides such a place.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"net"
	"os"
	"os/signal"
	"slices"
)

var (
	tools  = flag.String("tools", ".tools/peers", "The `folder` that holds the conda prefixes tofu and gcloud")
	binary = flag.String("drover", "bin/drover", "Drover's `binary`")
)

func main() {
	flag.Parse()
	command := map[string]func(context.Context) error{"check": check, "bench": bench, "campaign": benchCampaign}[flag.Arg(0)]
	if command == nil || flag.NArg() != 1 {
		fmt.Fprintln(os.Stderr, "usage: e2e/peers/run [flags] check|bench|campaign")
		flag.PrintDefaults()
		os.Exit(2)
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	err := checkIsolation()
	if err == nil {
		err = command(ctx)
	}
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func checkIsolation() error {
	interfaces, err := net.Interfaces()
	if slices.ContainsFunc(interfaces, func(i net.Interface) bool { return i.Flags&net.FlagUp != 0 && i.Flags&net.FlagLoopback == 0 }) {
		return errors.New("there is a network besides loopback: start this through e2e/peers/run")
	}
	return err
}
