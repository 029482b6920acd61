package main

import (
	"context"
	"errors"
	"fmt"
	"net"
	"time"

	"drover/internal/sandbox"
	"drover/web"
)

func sandboxCommand(f *flags) action {
	var options sandbox.Options
	listen := f.String("listen", "127.0.0.1:8081", "The `address` to listen on")
	f.DurationVar(&options.OpDelay, "op-delay", 2*time.Second, "How long an operation takes")
	f.DurationVar(&options.BootDelay, "boot-delay", 5*time.Second, "How long a new VM takes to serve")
	f.IntVar(&options.Groups, "groups", 0, "Start with this `number` of stable groups")
	f.IntVar(&options.VMs, "vms", 3, "The `number` of VMs in each of those groups")
	f.IntVar(&options.RateQuota, "rate-quota", 0, "Allow this `number` of tokens a minute in each of Compute Engine's rate quotas (default no limit)")
	f.IntVar(&options.SKUs, "skus", 0, "Pad the catalogue of prices to this `number` of entries; Google's has some 30000")
	f.StringVar(&options.StateFile, "state", "", "Keep the cloud's state in this `file`, and start from it")
	f.Var(repeated{"," + spaces, func(name string) error { return chooseReading(&options.Readings, name) }}, "reading",
		"Play another reading of Google's documents (a `name`): sheds-serving, canary-stalls, retry-takes-template or last-zone-first; repeat for several")
	return func(ctx context.Context, t *terminal, _ []string) error {
		if options.OpDelay < 0 || options.BootDelay < 0 || options.Groups < 0 || options.VMs < 0 || options.RateQuota < 0 || options.SKUs < 0 {
			return usageError("delays and sizes cannot be negative")
		}
		listener, err := listenOn(*listen)
		if err != nil {
			return err
		}
		defer listener.Close()
		cloud, err := sandbox.New(options)
		if err != nil {
			return err
		}
		fmt.Fprintf(t.out, "The sandbox is running. To use it:\n  drover --project %s --google-endpoint %s\n", sandbox.Project, urlOf(listener))
		return errors.Join(web.Serve(ctx, listener, cloud), cloud.Close())
	}
}

func chooseReading(readings *sandbox.Readings, name string) error {
	chosen := map[string]*bool{
		"sheds-serving": &readings.ShedsServing, "canary-stalls": &readings.CanaryStalls,
		"retry-takes-template": &readings.RetryTakesTemplate, "last-zone-first": &readings.LastZoneFirst,
	}[name]
	if chosen == nil {
		return errors.New("choose sheds-serving, canary-stalls, retry-takes-template or last-zone-first")
	}
	*chosen = true
	return nil
}

func listenOn(address string) (net.Listener, error) {
	if _, _, err := net.SplitHostPort(address); err != nil {
		return nil, usageError(fmt.Sprintf("--listen takes HOST:PORT, such as %s, not %q", defaultListen, address))
	}
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return nil, fmt.Errorf("%w; choose another address with --listen", err)
	}
	return listener, nil
}

// urlOf returns an address at which this machine reaches a listener.
func urlOf(listener net.Listener) string {
	address := listener.Addr().(*net.TCPAddr)
	if address.IP.IsUnspecified() {
		return fmt.Sprintf("http://localhost:%d", address.Port)
	}
	return "http://" + address.String()
}
