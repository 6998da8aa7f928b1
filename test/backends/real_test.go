//go:build realtools && unix

package backends

import (
	"testing"

	"github.com/flotilla-iac/flotilla/test/backends/servers"
)

func TestContractOnRealServers(t *testing.T) {
	t.Parallel()
	t.Run("moto", func(t *testing.T) {
		t.Parallel()
		contract(t, subject{Server: withTable(servers.Moto(t))})
	})
	t.Run("PostgreSQL", func(t *testing.T) {
		t.Parallel()
		contract(t, subject{Server: servers.Postgres(t)})
	})
}
