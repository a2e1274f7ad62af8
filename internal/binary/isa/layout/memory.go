package layout

import "fmt"

// cache names the cache policy bits of gfx9, which gfx942 renamed.
func (c chip) cache(glc, slc, scc int) string {
	if c.is("gfx942", "gfx950") {
		return fmt.Sprintf(" sc0=%d nt=%d sc1=%d ", glc, slc, scc)
	}
	return fmt.Sprintf(" glc=%d slc=%d", glc, slc) + when(c.is("gfx90a"), fmt.Sprintf("scc=%d", scc))
}

// policy is the cache policy of gfx12's vector memory instructions.
func (c chip) policy() string { return " th=54:52 scope=51:50" + when(c.is("gfx1250"), "nv=7") }

func (c chip) lds() []*Encoding {
	opcode := "25:18"
	if c.gen == 9 {
		opcode = "24:17"
	}
	return []*Encoding{encoding("ds", "DS", 8, "31:26=0x36", opcode,
		"vdst=63:56 addr=39:32 data=47:40 data1=55:48"+when(c.unifiedRegisters(), "vdst.acc=25 data.acc=25 data1.acc=25"),
		"offset=15:0 offset0=7:0 offset1=15:8"+c.since("gds=16", "gds=17"))}
}

func (c chip) flat() []*Encoding {
	var all []*Encoding
	for segment, f := range []struct{ name, format string }{{"flat", "FLAT"}, {"scratch", "SCRATCH"}, {"global", "GLOBAL"}} {
		scratch := f.name == "scratch"
		if c.gen >= 12 {
			all = append(all, encoding(f.name, f.format, 12, fmt.Sprint("31:26=0x3b 25:24=", segment), "21:14",
				"vdst=39:32 addr=71:64 data=62:55 saddr=6:0"+when(scratch, "addr.enable=49"),
				"offset=95:72"+when(c.is("gfx1250"), "scale_offset=48")+c.policy()))
			continue
		}
		match := fmt.Sprint("31:26=0x37 15:14=", segment)
		if c.gen == 11 {
			match = fmt.Sprint("31:26=0x37 17:16=", segment)
		}
		cdna3 := c.is("gfx942", "gfx950")
		all = append(all, encoding(f.name, f.format, 8, match, "24:18",
			"vdst=63:56 addr=39:32 data=47:40 saddr=54:48"+when(c.unifiedRegisters(), "vdst.acc=55 data.acc=55")+
				when(scratch && cdna3, "addr.enable=13")+when(scratch && c.gen == 11, "addr.enable=55"),
			c.since("offset=12:0"+c.cache(16, 17, 25)+when(!cdna3, "lds=13"),
				"offset=11:0 glc=16 slc=17 dlc=12 lds=13", "offset=12:0 glc=14 slc=15 dlc=13")))
	}
	return all
}

func (c chip) buffer() []*Encoding {
	if c.gen >= 12 {
		const operands = "vdata=39:32 addr=71:64 srsrc=49:43 soffset=6:0"
		modifiers := "idxen=63 offen=62 offset=95:72" + c.policy() + "tfe=22"
		return []*Encoding{
			encoding("mtbuf", "MTBUF", 12, "31:26=0x31 21:18=8", "17:14", operands, "format=61:55 "+modifiers),
			encoding("mubuf", "MUBUF", 12, "31:26=0x31", "21:14", operands, modifiers),
		}
	}
	operands := "vdata=47:40 addr=39:32 srsrc=52:48 soffset=63:56" + when(c.unifiedRegisters(), "vdata.acc=55")
	address := c.since("idxen=13 offen=12", "idxen=13 offen=12", "idxen=55 offen=54") + "offset=11:0"
	const gfx10, gfx11 = "glc=14 slc=54 dlc=15", "glc=14 slc=12 dlc=13"
	tfe := when(!c.unifiedRegisters(), c.since("tfe=55", "tfe=55", "tfe=53"))
	untyped, typed := "25:18", "18:15"
	switch c.gen {
	case 9:
		untyped = "24:18"
	case 10:
		typed = "18:16,53"
	}
	return []*Encoding{
		encoding("mubuf", "MUBUF", 8, "31:26=0x38", untyped, operands,
			address+c.since(c.cache(14, 17, 15), gfx10, gfx11)+when(c.gen <= 10, "lds=16")+tfe),
		encoding("mtbuf", "MTBUF", 8, "31:26=0x3a", typed, operands,
			"format=25:19"+address+c.since(c.cache(14, 54, 53), gfx10, gfx11)+tfe),
	}
}

func (c chip) image() []*Encoding {
	switch c.gen {
	case 9:
		return []*Encoding{encoding("mimg", "MIMG", 8, "31:26=0x3c", "24:18,0",
			"vdata=47:40 addr=39:32 srsrc=52:48 ssamp=57:53"+when(c.unifiedRegisters(), "vdata.acc=16"),
			"dmask=11:8 unorm=12"+c.cache(13, 25, 7)+"a16=15"+when(!c.unifiedRegisters(), "tfe=16")+"lwe=17 da=14 d16=63")}
	case 10:
		return []*Encoding{encoding("mimg", "MIMG", 8, "31:26=0x3c", "24:18,0",
			"vdata=47:40 addr=39:32 addr.words=2:1 srsrc=52:48 ssamp=57:53",
			"dmask=11:8 dim=5:3 unorm=12 glc=13 slc=25 dlc=7 r128=15 a16=62 tfe=16 lwe=17 d16=63")}
	case 11:
		return []*Encoding{encoding("mimg", "MIMG", 8, "31:26=0x3c", "25:18",
			"vdata=47:40 addr=39:32 addr.words=0 srsrc=52:48 ssamp=62:58",
			"dmask=11:8 dim=4:2 unorm=7 glc=14 slc=12 dlc=13 r128=15 a16=16 tfe=53 lwe=54 d16=17")}
	}
	if c.is("gfx1250") {
		return []*Encoding{encoding("tensor", "MIMG", 12, "31:26=0x34", "21:14",
			"ssrc0=71:64 ssrc1=79:72 ssrc2=87:80 ssrc3=95:88", "r128=4"+c.policy())}
	}
	return []*Encoding{
		encoding("vimage", "MIMG", 12, "31:26=0x34", "21:14", "vdata=39:32 addr=71:64 srsrc=49:43",
			"dmask=25:22 dim=2:0"+c.policy()+"r128=4 a16=6 tfe=55 d16=5"),
		encoding("vsample", "MIMG", 12, "31:26=0x39", "21:14", "vdata=39:32 addr=71:64 srsrc=49:43 ssamp=63:57",
			"dmask=25:22 dim=2:0 unorm=13"+c.policy()+"r128=4 a16=6 tfe=3 lwe=40 d16=5"),
	}
}

func (c chip) graphics() []*Encoding {
	export := encoding("exp", "EXP", 8, c.since("31:26=0x31", "31:26=0x3e"), "",
		"target=9:4 src0=39:32 src1=47:40 src2=55:48 src3=63:56 src0.enable=0 src1.enable=1 src2.enable=2 src3.enable=3",
		"done=11"+c.since("compr=10 vm=12", "compr=10 vm=12", "row_en=13"))
	if c.gen <= 10 {
		return []*Encoding{export, encoding("vintrp", "VINTERP", 4, c.since("31:26=0x35", "31:26=0x32"), "17:16",
			"vdst=25:18 src0=7:0 attr=15:10,9:8", "").suffix("_e32")}
	}
	waits := "wait_vdst=19:16"
	if c.gen >= 12 {
		waits = "wait_va_vdst=19:16 wait_vm_vsrc=23"
	}
	return []*Encoding{
		export,
		encoding("vinterp", "VINTERP", 8, "31:24=0xcd", "22:16",
			`vdst=7:0 src0=40:32 src1=49:41 src2=58:50 src0.neg=61 src1.neg=62 src2.neg=63
			src0.high=11 src1.high=12 src2.high=13 vdst.high=14`, "clamp=15 op_sel~14:11 wait_exp=10:8"),
		encoding("ldsdir", "LDSDIR", 4, "31:24=0xce", "21:20", "vdst=7:0 attr=15:10,9:8", waits),
	}
}
