package chaos

import (
	"net/http"
	"os/exec"
	"slices"
	"strconv"
	"strings"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"

	"github.com/flotilla-iac/flotilla/test/harness"
)

// alive does not count a process that has ended and waits to be reaped.
func alive(pid int) bool {
	state, err := exec.Command("ps", "-o", "stat=", "-p", strconv.Itoa(pid)).Output()
	return err == nil && !strings.HasPrefix(strings.TrimSpace(string(state)), "Z")
}

func ready(d *harness.Daemon) bool {
	resp, err := http.Get(d.HTTP + "/readyz")
	if err != nil {
		return false
	}
	defer resp.Body.Close()
	return resp.StatusCode == http.StatusOK
}

func (r *rig) waitReady() {
	for _, d := range slices.Concat(r.Etcd, r.Coordinators, r.Workers) {
		d.WaitReady()
	}
}

func (tr *trial) etcdLeader() (leader *harness.Daemon) {
	harness.Eventually(tr.t, "etcd to have a leader", func() bool {
		for _, d := range tr.rig.Etcd {
			if metric(tr.t, d, "etcd_server_is_leader") == 1 {
				leader = d
			}
		}
		return leader != nil
	})
	return leader
}

// fillEtcd raises the alarm by which etcd enforces its quota.
func (tr *trial) fillEtcd() (free func()) {
	client, err := clientv3.New(clientv3.Config{Endpoints: tr.rig.EtcdEndpoints, Logger: zap.NewNop()})
	if err != nil {
		tr.t.Fatal(err)
	}
	tr.t.Cleanup(func() { _ = client.Close() })
	alarm := func(action pb.AlarmRequest_AlarmAction) {
		request := &pb.AlarmRequest{Action: action, MemberID: 1, Alarm: pb.AlarmType_NOSPACE}
		if _, err := clientv3.RetryMaintenanceClient(client, client.ActiveConnection()).Alarm(tr.t.Context(), request); err != nil {
			tr.t.Fatal(err)
		}
	}
	alarm(pb.AlarmRequest_ACTIVATE)
	return func() { alarm(pb.AlarmRequest_DEACTIVATE) }
}
