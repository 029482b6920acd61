package dbtest

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// BehindPgBouncer returns the URL of an empty database behind a PgBouncer on loopback, which has its default settings
// but for the pool mode. Both last as long as the test.
func BehindPgBouncer(t *testing.T, poolMode string) string {
	t.Helper()
	postgres, database := server(t), newName()
	program, _ := exec.LookPath("pgbouncer")
	program, err := exec.LookPath(cmp.Or(program, "/usr/sbin/pgbouncer"))
	if err != nil {
		t.Skip("PgBouncer is not installed; .ci/run installs it")
	}
	run(t, "create database "+database)
	t.Cleanup(func() { run(t, "drop database "+database+" with (force)") })

	target := fmt.Sprintf("host=%s port=%s dbname=%s user=%s", postgres.Hostname(), cmp.Or(postgres.Port(), "5432"), database, postgres.User.Username())
	if password, set := postgres.User.Password(); set {
		target += " password=" + password
	}
	port := freePort(t)
	settings := fmt.Sprintf("[databases]\ndrover = %s\n[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = %s\nunix_socket_dir =\nauth_type = any\npool_mode = %s\n",
		target, port, poolMode)
	if os.Geteuid() == 0 { // PgBouncer refuses to run as root
		settings += "user = nobody\n"
	}
	file := filepath.Join(t.TempDir(), "pgbouncer.ini")
	must(t, os.WriteFile(file, []byte(settings), 0o600))
	startPgBouncer(t, exec.CommandContext(t.Context(), program, file)) //nolint:gosec // both are chosen above
	return "postgres://drover@127.0.0.1:" + port + "/drover?sslmode=disable"
}

func freePort(t *testing.T) string {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	defer listener.Close()
	_, port, _ := strings.Cut(listener.Addr().String(), ":")
	return port
}

// startPgBouncer returns once the program says that it is up.
func startPgBouncer(t *testing.T, command *exec.Cmd) {
	t.Helper()
	log, err := command.StderrPipe()
	must(t, err)
	must(t, command.Start())
	t.Cleanup(func() { _ = command.Wait() }) // the end of the test kills it
	var said []string
	for lines := bufio.NewScanner(log); lines.Scan(); {
		if strings.Contains(lines.Text(), "process up") {
			go func() { _, _ = io.Copy(io.Discard, log) }()
			return
		}
		said = append(said, lines.Text())
	}
	t.Fatalf("PgBouncer did not start:\n%s", strings.Join(said, "\n"))
}
