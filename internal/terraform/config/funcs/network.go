package funcs

import (
	"errors"
	"fmt"
	"math/big"
	"net"
	"regexp"

	"github.com/apparentlymart/go-cidr/cidr"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/function"
	"github.com/zclconf/go-cty/cty/gocty"
)

func networkFunctions() table {
	subnets := spec(cty.List(cty.String), onNetwork(cidrSubnets), text("prefix"))
	subnets.VarParam = new(param("newbits", cty.Number))
	return table{
		"cidrcontains": define(cty.Bool, onNetwork(cidrContains), text("containing_prefix"), text("contained_ip_or_prefix")),
		"cidrhost":     define(cty.String, onNetwork(cidrHost), text("prefix"), param("hostnum", cty.Number)),
		"cidrnetmask":  define(cty.String, onNetwork(cidrNetmask), text("prefix")),
		"cidrsubnet":   define(cty.String, onNetwork(cidrSubnet), text("prefix"), param("newbits", cty.Number), param("netnum", cty.Number)),
		"cidrsubnets":  function.New(subnets),
	}
}

func onNetwork(f func(*net.IPNet, []cty.Value) (cty.Value, error)) func([]cty.Value) (cty.Value, error) {
	return func(args []cty.Value) (cty.Value, error) {
		_, network, err := net.ParseCIDR(trimZeros(args[0].AsString()))
		if err != nil {
			return cty.NilVal, function.NewArgErrorf(0, "invalid CIDR expression %q", args[0].AsString())
		}
		return f(network, args)
	}
}

var leadingZeros = regexp.MustCompile(`(^|[.:/])0+([[:xdigit:]])`)

// trimZeros is needed since OpenTofu reads "010.0.0.0/08" as decimal, where Go refuses it.
func trimZeros(s string) string { return leadingZeros.ReplaceAllString(s, "$1$2") }

func wholeNumber[T any](args []cty.Value, i int) (n T, err error) {
	if err := gocty.FromCtyValue(args[i], &n); err != nil {
		return n, function.NewArgError(i, err)
	}
	return n, nil
}

func cidrHost(network *net.IPNet, args []cty.Value) (cty.Value, error) {
	number, err := wholeNumber[*big.Int](args, 1)
	if err != nil {
		return cty.NilVal, err
	}
	host, err := cidr.HostBig(network, number)
	if err != nil {
		return cty.NilVal, err
	}
	return cty.StringVal(host.String()), nil
}

func cidrNetmask(network *net.IPNet, _ []cty.Value) (cty.Value, error) {
	if network.IP.To4() == nil {
		return cty.NilVal, errors.New("IPv6 addresses cannot have a netmask")
	}
	return cty.StringVal(net.IP(network.Mask).String()), nil
}

// cidrSubnet needs go-cidr at OpenTofu's version: later ones refuse a negative number,
// which a module may compute and never use.
func cidrSubnet(network *net.IPNet, args []cty.Value) (cty.Value, error) {
	bits, err := wholeNumber[int32](args, 1)
	if err != nil {
		return cty.NilVal, err
	}
	if prefix, _ := network.Mask.Size(); prefix+int(bits) < 0 {
		return cty.NilVal, function.NewArgErrorf(1, "cannot shorten prefix of %d by %d", prefix, -bits)
	}
	number, err := wholeNumber[*big.Int](args, 2)
	if err != nil {
		return cty.NilVal, err
	}
	subnet, err := cidr.SubnetBig(network, int(bits), number)
	if err != nil {
		return cty.NilVal, err
	}
	return cty.StringVal(subnet.String()), nil
}

func cidrSubnets(network *net.IPNet, args []cty.Value) (cty.Value, error) {
	if len(args) == 1 {
		return cty.ListValEmpty(cty.String), nil
	}
	prefix, width := network.Mask.Size()
	var all []cty.Value
	var subnet *net.IPNet
	for i := 1; i < len(args); i++ {
		bits, err := wholeNumber[int](args, i)
		if err != nil {
			return cty.NilVal, err
		}
		if bits < 1 || bits > 128 {
			return cty.NilVal, function.NewArgErrorf(i, "must extend prefix by at least 1 bit, and by no more than an address has")
		}
		if prefix+bits > width {
			return cty.NilVal, function.NewArgErrorf(i, "insufficient address space to extend prefix of %d by %d", prefix, bits)
		}
		if subnet == nil {
			subnet, _ = cidr.PreviousSubnet(network, prefix+bits)
		}
		var wrapped bool
		subnet, wrapped = cidr.NextSubnet(subnet, prefix+bits)
		if wrapped || !network.Contains(subnet.IP) {
			return cty.NilVal, function.NewArgErrorf(i, "not enough remaining address space for a subnet with a prefix of %d bits", prefix+bits)
		}
		all = append(all, cty.StringVal(subnet.String()))
	}
	return cty.ListVal(all), nil
}

func cidrContains(network *net.IPNet, args []cty.Value) (cty.Value, error) {
	given := args[1].AsString()
	first := net.ParseIP(trimZeros(given))
	last := first
	if _, inner, err := net.ParseCIDR(trimZeros(given)); err == nil {
		first, last = cidr.AddressRange(inner)
	}
	if first == nil {
		return cty.NilVal, function.NewArgErrorf(1, "invalid IP address or prefix %q", given)
	}
	if (first.To4() == nil) != (network.IP.To4() == nil) {
		return cty.NilVal, fmt.Errorf("address family mismatch: %s vs. %s", args[0].AsString(), given)
	}
	return cty.BoolVal(network.Contains(first) && network.Contains(last)), nil
}
