// Package realworld runs Flotilla with the real AWS provider against moto, and
// the real PostgreSQL provider against a real server. OpenTofu judges the state.
//
// Its tests need the build tag realtools, and .ci/tools.d/realworld.sh.
package realworld
