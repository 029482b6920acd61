package main

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	mathrand "math/rand/v2"
	"net"
	"net/http"
	"os"
	"os/exec"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/googleapis/gax-go/v2"

	"drover/handlers/api"
	"drover/internal/sandbox"
)

// servers are Drover's processes, each started again as soon as it has been killed.
type servers struct {
	addresses      []string
	token          string
	kills, crashes atomic.Int64
	// spared puts the kills off while it is set.
	spared atomic.Bool
	stop   func()
}

func startServers(ctx context.Context, count int, source, endpoint string) (*servers, error) {
	s := &servers{token: rand.Text()}
	for range count {
		listener, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
		if err != nil {
			return nil, err
		}
		defer listener.Close() // held until all have been chosen
		s.addresses = append(s.addresses, listener.Addr().String())
	}
	ctx, cancel := context.WithCancel(ctx)
	var running sync.WaitGroup
	s.stop = func() {
		cancel()
		running.Wait()
	}
	for _, address := range s.addresses {
		running.Go(func() {
			for ctx.Err() == nil {
				// Between them, the servers die once in killEvery.
				span := *killEvery * time.Duration(count)
				life, kill := context.WithCancel(ctx)
				running.Go(func() {
					defer kill()
					for pause := span/2 + mathrand.N(span); gax.Sleep(life, pause) == nil && s.spared.Load(); {
						pause = mathrand.N(span)
					}
				})
				server := exec.CommandContext(life, *binary, "serve", "--listen", address, "--project", sandbox.Project, "--google-endpoint", endpoint)
				server.Env = []string{"DROVER_DB=" + source, "DROVER_TOKEN=" + s.token, "DROVER_LOG_LEVEL=error", "GCE_METADATA_HOST=" + address}
				server.Stderr = os.Stderr
				if err := server.Run(); life.Err() == nil {
					fmt.Fprintln(os.Stderr, "a server ended by itself, as one does that starts while the database is down:", err)
					_ = gax.Sleep(life, time.Second) // a kill only cuts the pause short
				} else {
					s.kills.Add(1)
				}
				kill()
			}
		})
	}
	if crash := os.Getenv("DROVER_TEST_POSTGRES_CRASH"); *postgres && crash != "" {
		running.Go(func() { s.crashDatabase(ctx, crash) })
	}
	return s, nil
}

// crashDatabase runs, every so often, a program that kills the database and starts it again.
func (s *servers) crashDatabase(ctx context.Context, program string) {
	for gax.Sleep(ctx, *crashEvery/2+mathrand.N(*crashEvery)) == nil {
		// It is never cut short, which would leave the database down.
		if out, err := exec.CommandContext(context.WithoutCancel(ctx), program).CombinedOutput(); err != nil {
			fmt.Fprintf(os.Stderr, "crashing the database: %v\n%s", err, out)
			continue
		}
		s.crashes.Add(1)
	}
}

var errTryAgain = errors.New("no server has answered")

// ask makes a request of any server, until one answers with something other than a failure of its own or of Google's.
func (s *servers) ask(ctx context.Context, method, path, body string, into any) error {
	for {
		err := s.askOnce(ctx, method, path, body, into)
		if !errors.Is(err, errTryAgain) || ctx.Err() != nil {
			return err
		}
		time.Sleep(time.Second + mathrand.N(2*time.Second))
	}
}

func (s *servers) askOnce(ctx context.Context, method, path, body string, into any) error {
	address := s.addresses[mathrand.N(len(s.addresses))]
	request, err := http.NewRequestWithContext(ctx, method, "http://"+address+api.Prefix+path, strings.NewReader(body))
	if err != nil {
		return err
	}
	request.Header.Set("Authorization", "Bearer "+s.token)
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return errTryAgain
	}
	defer response.Body.Close()
	switch answer, err := io.ReadAll(response.Body); {
	case err != nil, response.StatusCode >= http.StatusInternalServerError:
		return errTryAgain
	case response.StatusCode >= http.StatusBadRequest:
		return fmt.Errorf("%s %s: %s", method, path, answer)
	default:
		return json.Unmarshal(answer, into)
	}
}
