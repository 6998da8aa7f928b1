package funcs

import (
	"errors"
	"fmt"
	"math/big"
	"net"
	"net/netip"
	"regexp"
	"strings"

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

// network is a range of addresses, as numbers of width bits, that share their first prefix bits.
type network struct {
	first         *big.Int
	prefix, width int
}

func onNetwork(f func(network, []cty.Value) (cty.Value, error)) func([]cty.Value) (cty.Value, error) {
	return func(args []cty.Value) (cty.Value, error) {
		n, err := parseNetwork(args[0].AsString())
		if err != nil {
			return cty.NilVal, function.NewArgError(0, err)
		}
		return f(n, args)
	}
}

var leadingZeros = regexp.MustCompile(`(^|[.:/])0+([[:xdigit:]])`)

// trimZeros is needed since OpenTofu reads "010.0.0.0/08" as decimal, where Go refuses it.
func trimZeros(s string) string { return leadingZeros.ReplaceAllString(s, "$1$2") }

func parseNetwork(s string) (network, error) {
	p, err := netip.ParsePrefix(s)
	if err != nil {
		p, err = netip.ParsePrefix(trimZeros(s))
	}
	if err != nil {
		return network{}, fmt.Errorf("invalid CIDR expression %q", s)
	}
	return networkOf(p), nil
}

func networkOf(p netip.Prefix) network {
	return network{new(big.Int).SetBytes(p.Masked().Addr().AsSlice()), p.Bits(), p.Addr().BitLen()}
}

func powerOfTwo(n int) *big.Int { return new(big.Int).Lsh(big.NewInt(1), uint(n)) }

func (n network) size() *big.Int { return powerOfTwo(n.width - n.prefix) }

func (n network) end() *big.Int { return new(big.Int).Add(n.first, n.size()) }

func (n network) contains(o network) bool {
	return n.first.Cmp(o.first) <= 0 && o.end().Cmp(n.end()) <= 0
}

func (n network) address(number *big.Int) net.IP { return number.FillBytes(make([]byte, n.width/8)) }

func (n network) String() string {
	return (&net.IPNet{IP: n.address(n.first), Mask: net.CIDRMask(n.prefix, n.width)}).String()
}

func wholeNumber[T any](args []cty.Value, i int) (n T, err error) {
	if err := gocty.FromCtyValue(args[i], &n); err != nil {
		return n, function.NewArgError(i, err)
	}
	return n, nil
}

func cidrHost(n network, args []cty.Value) (cty.Value, error) {
	host, err := wholeNumber[*big.Int](args, 1)
	if err != nil {
		return cty.NilVal, err
	}
	number := new(big.Int).Add(n.first, host)
	if host.Sign() < 0 {
		number.Add(number, n.size())
	}
	if !n.contains(network{number, n.width, n.width}) {
		return cty.NilVal, fmt.Errorf("prefix of %d does not accommodate a host numbered %d", n.prefix, host)
	}
	return cty.StringVal(n.address(number).String()), nil
}

func cidrNetmask(n network, _ []cty.Value) (cty.Value, error) {
	if n.address(n.first).To4() == nil {
		return cty.NilVal, errors.New("IPv6 addresses cannot have a netmask")
	}
	return cty.StringVal(net.IP(net.CIDRMask(n.prefix, n.width)).String()), nil
}

// extended is the first network that is longer by args[i] bits.
func (n network) extended(args []cty.Value, i int) (network, error) {
	bits, err := wholeNumber[int32](args, i)
	if err != nil {
		return n, err
	}
	if n.prefix += int(bits); n.prefix > n.width || n.prefix < 0 {
		return n, function.NewArgErrorf(i, "insufficient address space to extend prefix of %d by %d", n.prefix-int(bits), bits)
	}
	return n, nil
}

func cidrSubnet(n network, args []cty.Value) (cty.Value, error) {
	subnet, err := n.extended(args, 1)
	if err != nil {
		return cty.NilVal, err
	}
	number, err := wholeNumber[*big.Int](args, 2)
	if err != nil {
		return cty.NilVal, err
	}
	bits := subnet.prefix - n.prefix
	offset := new(big.Int).Mul(number, subnet.size())
	// A negative number gives nonsense, but OpenTofu's nonsense: it may be computed and never used.
	if bits >= 0 && number.BitLen() > bits || offset.BitLen() > n.width {
		return cty.NilVal, fmt.Errorf("prefix extension of %d does not accommodate a subnet numbered %d", bits, number)
	}
	subnet.first = offset.Abs(offset.Or(offset, n.first))
	return cty.StringVal(subnet.String()), nil
}

func cidrSubnets(n network, args []cty.Value) (cty.Value, error) {
	if len(args) == 1 {
		return cty.ListValEmpty(cty.String), nil
	}
	var all []cty.Value
	free := n.first
	for i := 1; i < len(args); i++ {
		subnet, err := n.extended(args, i)
		if err != nil {
			return cty.NilVal, err
		}
		if bits := subnet.prefix - n.prefix; bits < 1 || bits > 32 {
			return cty.NilVal, function.NewArgErrorf(i, "must extend prefix by at least 1 bit and at most 32")
		}
		gap := new(big.Int).Neg(free)
		subnet.first = gap.Add(free, gap.Mod(gap, subnet.size()))
		if !n.contains(subnet) {
			return cty.NilVal, function.NewArgErrorf(i, "not enough remaining address space for a subnet with a prefix of %d bits", subnet.prefix)
		}
		all, free = append(all, cty.StringVal(subnet.String())), subnet.end()
	}
	return cty.ListVal(all), nil
}

func cidrContains(n network, args []cty.Value) (cty.Value, error) {
	s := args[1].AsString()
	inner, err := parseNetwork(s)
	if addr, notAddr := netip.ParseAddr(trimZeros(s)); notAddr == nil && !strings.Contains(s, "%") {
		inner, err = networkOf(netip.PrefixFrom(addr, addr.BitLen())), nil
	}
	if err != nil {
		return cty.NilVal, function.NewArgErrorf(1, "invalid IP address or prefix %q", s)
	}
	if n, inner = n.unmapped(), inner.unmapped(); n.width != inner.width {
		return cty.NilVal, fmt.Errorf("address family mismatch: %s vs. %s", args[0].AsString(), s)
	}
	return cty.BoolVal(n.contains(inner)), nil
}

// unmapped reads a network within ::ffff:0:0/96 as IPv4.
func (n network) unmapped() network {
	if four := n.address(n.first).To4(); four != nil {
		return network{new(big.Int).SetBytes(four), n.prefix - (n.width - 32), 32}
	}
	return n
}
