package layout

func (c chip) scalar() []*Encoding {
	all := []*Encoding{
		encoding("sop1", "SOP1", 4, "31:23=0x17d", "15:8", "sdst=22:16 ssrc0=7:0", "").literal(true),
		encoding("sopc", "SOPC", 4, "31:23=0x17e", "22:16", "ssrc0=7:0 ssrc1=15:8", "").literal(true),
		encoding("sopp", "SOPP", 4, "31:23=0x17f", "22:16", "simm=15:0", ""),
		encoding("sopk", "SOPK", 4, "31:28=0xb", "27:23", "sdst=22:16 simm=15:0", "").literal(true),
		encoding("sop2", "SOP2", 4, "31:30=2", "29:23", "sdst=22:16 ssrc0=7:0 ssrc1=15:8", "").literal(true),
	}
	opcode := "25:18"
	if c.gen >= 12 {
		opcode = "18:13"
	}
	return append(all, encoding("smem", "SMEM", 8, c.since("31:26=0x30", "31:26=0x3d"), opcode,
		"sdata=12:6 sbase=5:0 soffset=63:57"+when(c.gen == 9, "soffset.imm=17 soffset.enable=14")+when(c.gen >= 12, "ioffset=55:32"),
		c.since("offset=52:32 glc=16", "offset=52:32 glc=16 dlc=14", "offset=52:32 glc=14 dlc=13",
			"offset=55:32"+when(c.is("gfx1250"), "scale_offset=56")+"th=24:23 scope=22:21"+when(c.is("gfx1250"), "nv=20"))))
}

// vectorShort is VOP1, VOPC and VOP2, each alone and with every extension word.
func (c chip) vectorShort() []*Encoding {
	var all []*Encoding
	for _, f := range []struct {
		name, format, match, opcode string
		dst, src1                   bool
	}{
		{"vop1", "VOP1", "31:25=0x3f", "16:9", true, false},
		{"vopc", "VOPC", "31:25=0x3e", "24:17", false, true},
		{"vop2", "VOP2", "31=0", "30:25", true, true},
	} {
		true16 := c.gen >= 11
		rest := when(f.dst, "vdst=24:17"+when(true16, "vdst.high=24")) + when(f.src1, "src1=16:9"+when(true16, "src1.high=16"))
		moved := rest + "src0=39:32" + when(true16, "src0.high=39")
		if c.gen <= 10 {
			all = append(all, encoding(f.name+"_sdwa", f.format, 8, f.match+" 8:0=0xf9", f.opcode,
				moved+"src0.sext=51 src0.neg=52 src0.abs=53 src0.scalar=55"+
					when(f.src1, "src1.sext=59 src1.neg=60 src1.abs=61 src1.scalar=63")+when(!f.dst, "sdst=46:40 sdst.enable=47"),
				when(f.dst, "clamp=45 omod=47:46 dst_sel=42:40 dst_unused=44:43")+"src0_sel=50:48"+when(f.src1, "src1_sel=58:56"),
			).suffix("_sdwa"))
		}
		all = append(all, encoding(f.name+"_dpp", f.format, 8, f.match+" 8:0=0xfa", f.opcode,
			moved+"src0.neg=52 src0.sext=52 src0.abs=53"+when(f.src1, "src1.neg=54 src1.sext=54 src1.abs=55"),
			"dpp_ctrl=48:40 row_mask=63:60 bank_mask=59:56 bound_ctrl=51"+when(c.gen >= 10, "fi=50")).suffix("_dpp"))
		if c.gen >= 10 {
			all = append(all,
				encoding(f.name+"_dpp8", f.format, 8, f.match+" 8:0=0xe9", f.opcode, moved, "dpp8=63:40").suffix("_dpp"),
				encoding(f.name+"_dpp8fi", f.format, 8, f.match+" 8:0=0xea", f.opcode, moved, "dpp8=63:40 fi=1").suffix("_dpp"))
		}
		all = append(all, encoding(f.name, f.format, 4, f.match, f.opcode,
			rest+"src0=8:0"+when(true16, "src0.high=7"), "").suffix("_e32").literal(true))
	}
	return all
}

// withDPP lists a 64-bit vector encoding, after its forms with a DPP word if the chip has them.
func (c chip) withDPP(name, format, match, opcode, operands, modifiers string) []*Encoding {
	plain := encoding(name, format, 8, match, opcode, "src0=40:32 "+operands, modifiers).suffix("_e64").literal(c.gen >= 10)
	if c.gen < 11 {
		return []*Encoding{plain}
	}
	operands = "src0=71:64 " + operands
	return []*Encoding{
		encoding(name+"_dpp", format, 12, match+" 40:32=0xfa", opcode, operands,
			modifiers+" dpp_ctrl=80:72 row_mask=95:92 bank_mask=91:88 bound_ctrl=83 fi=82").suffix("_e64_dpp"),
		encoding(name+"_dpp8", format, 12, match+" 40:32=0xe9", opcode, operands, modifiers+" dpp8=95:72").suffix("_e64_dpp"),
		encoding(name+"_dpp8fi", format, 12, match+" 40:32=0xea", opcode, operands, modifiers+" dpp8=95:72 fi=33").suffix("_e64_dpp"),
		plain,
	}
}

func (c chip) vectorLong() []*Encoding {
	return c.withDPP("vop3", "VOP3", c.since("31:26=0x34", "31:26=0x35"), "25:16",
		`vdst=7:0 sdst=14:8 src1=49:41 src2=58:50
		src0.neg=61 src1.neg=62 src2.neg=63 src0.sext=61 src1.sext=62 src2.sext=63 src0.abs=8 src1.abs=9 src2.abs=10`+
			when(c.gen >= 11, "src0.high=11 src1.high=12 src2.high=13 vdst.high=14")+when(c.gen <= 10, "attr=39:32"),
		when(c.gen <= 10, "high=40")+"bitop3=63:61,10:8,60:59 op_sel~14:11 byte_sel~14:11 scale_sel~14:11 clamp=15 omod=60:59")
}

// packed is VOP3P and the matrix instructions that share its opcodes.
func (c chip) packed() []*Encoding {
	var all []*Encoding
	const scaled = "vdst=71:64 src0=104:96 src1=113:105 src2=122:114 src3=40:32 src4=49:41 "
	if c.is("gfx950") {
		all = append(all, encoding("mfma_scale", "VOP3P", 16, "31:16=0xd3ac 95:87=0x1a7", "86:80",
			scaled+"vdst.acc=79 src0.acc=123 src1.acc=124 src2.acc=79",
			"op_sel~13:11 op_sel_hi~60:59,14 cbsz=74:72 blgp=127:125"))
	}
	if c.is("gfx908") || c.unifiedRegisters() {
		all = append(all, encoding("mfma", "VOP3P", 8, "31:23=0x1a7", "22:16",
			"vdst=7:0 src0=40:32 src1=49:41 src2=58:50 src0.acc=59 src1.acc=60"+when(c.unifiedRegisters(), "vdst.acc=15 src2.acc=15"),
			"cbsz=10:8 abid=14:11 blgp=63:61 neg~63:61"))
	}
	if c.is("gfx1250") {
		const modifiers = `matrix_a_fmt=77:75 matrix_b_fmt=124:123,78 matrix_a_scale=11 matrix_b_scale=59
			matrix_a_scale_fmt=62:61 matrix_b_scale_fmt=9:8 matrix_a_reuse=13 matrix_b_reuse=14 neg_lo~127:125 neg_hi~74:72`
		all = append(all,
			encoding("wmma_scale", "VOP3P", 16, "31:16=0xcc35 95:88=0xcc", "87:80", scaled, modifiers),
			encoding("wmma_scale16", "VOP3P", 16, "31:16=0xcc3a 95:88=0xcc", "87:80", scaled, modifiers))
	}
	opcode := "22:16"
	if c.gen >= 12 {
		opcode = "23:16"
	}
	return append(all, c.withDPP("vop3p", "VOP3P", c.since("31:23=0x1a7", "31:24=0xcc"), opcode,
		"vdst=7:0 src1=49:41 src2=58:50 src0.neg=61 src1.neg=62 src2.neg=63 src0.abs=8 src1.abs=9 src2.abs=10",
		"op_sel~13:11 op_sel_hi~60:59,14"+when(c.gen >= 12, "index_key~12:11")+
			when(c.is("gfx1250"), `matrix_a_fmt=13:11 matrix_b_fmt=60:59,14 matrix_a_scale=11 matrix_b_scale=59
				matrix_a_scale_fmt=62:61 matrix_b_scale_fmt=9:8 matrix_a_reuse=13 matrix_b_reuse=14`)+
			"neg_lo~63:61 neg_hi~10:8 clamp=15")...)
}

// dual is VOPD. Each half is an encoding of its own, and Y follows X in the list.
func (c chip) dual() []*Encoding {
	if c.gen < 11 {
		return nil
	}
	all := []*Encoding{
		encoding("vopd_x", "VOPD", 8, "31:26=0x32", "25:22", "vdst=63:56 src0=8:0 src1=16:9", "").literal(true),
		encoding("vopd_y", "VOPD", 8, "31:26=0x32", "21:17", "vdst=-,55:49 src0=40:32 src1=48:41", "").literal(true),
	}
	if c.is("gfx1250") {
		all = append(all,
			encoding("vopd3_x", "VOPD", 12, "31:24=0xcf", "23:18",
				"vdst=71:64 src0=8:0 src1=55:48 src2=63:56 src0.neg=41 src1.neg=42 src2.neg=43", ""),
			encoding("vopd3_y", "VOPD", 12, "31:24=0xcf", "17:12",
				"vdst=95:88 src0=40:32 src1=79:72 src2=87:80 src0.neg=44 src1.neg=45 src2.neg=46", "bitop3=87:80"))
	}
	return all
}
