package meter

import "strings"

// This file numbers the events that counters can select. The numbers are those of rocprofiler-sdk's counter_defs.yaml.

// families holds the start of the names of the targets in each column of sqEvents. The last that matches counts.
var families = [...]string{"gfx90", "gfx908", "gfx90a", "gfx94", "gfx95", "gfx10", "gfx11", "gfx120"}

// sqEvents holds events of the block SQ: those that are modelled, and the commonest of the others. Zero says that a family lacks one.
var sqEvents = map[string][len(families)]int{
	"SQC_LDS_BANK_CONFLICT":        {0, 0, 0, 0, 0, 285, 256, 288},
	"SQC_LDS_IDX_ACTIVE":           {0, 0, 0, 0, 0, 290, 261, 293},
	"SQ_ACTIVE_INST_ANY":           {0, 69, 96, 101, 117, 0, 0, 0},
	"SQ_ACTIVE_INST_VALU":          {71, 72, 99, 104, 120, 0, 0, 0},
	"SQ_ACTIVE_INST_VALU2":         {0, 0, 0, 0, 74, 0, 0, 0},
	"SQ_BUSY_CU_CYCLES":            {0, 13, 13, 13, 13, 0, 0, 0},
	"SQ_BUSY_CYCLES":               {0, 3, 3, 3, 3, 3, 3, 3},
	"SQ_INSTS":                     {0, 25, 25, 25, 25, 0, 0, 0},
	"SQ_INSTS_BRANCH":              {0, 39, 64, 69, 71, 0, 0, 0},
	"SQ_INSTS_EXP_GDS":             {0, 38, 63, 68, 70, 0, 0, 0},
	"SQ_INSTS_FLAT":                {32, 33, 58, 62, 64, 57, 56, 44},
	"SQ_INSTS_FLAT_LDS_ONLY":       {33, 34, 59, 0, 0, 0, 0, 0},
	"SQ_INSTS_GDS":                 {35, 36, 61, 66, 68, 55, 54, 0},
	"SQ_INSTS_LDS":                 {34, 35, 60, 65, 67, 59, 57, 45},
	"SQ_INSTS_MFMA":                {0, 27, 52, 56, 58, 0, 0, 0},
	"SQ_INSTS_SALU":                {30, 31, 56, 60, 62, 60, 58, 46},
	"SQ_INSTS_SENDMSG":             {0, 40, 65, 70, 72, 0, 0, 0},
	"SQ_INSTS_SMEM":                {31, 32, 57, 61, 63, 61, 59, 47},
	"SQ_INSTS_SMEM_NORM":           {0, 161, 188, 187, 203, 0, 0, 0},
	"SQ_INSTS_TEX_LOAD":            {0, 0, 0, 0, 0, 0, 66, 54},
	"SQ_INSTS_TEX_STORE":           {0, 0, 0, 0, 0, 0, 67, 55},
	"SQ_INSTS_VALU":                {26, 26, 26, 26, 26, 64, 62, 50},
	"SQ_INSTS_VALU_ADD_F16":        {0, 0, 27, 27, 27, 0, 0, 0},
	"SQ_INSTS_VALU_ADD_F32":        {0, 0, 31, 31, 31, 0, 0, 0},
	"SQ_INSTS_VALU_ADD_F64":        {0, 0, 35, 35, 35, 0, 0, 0},
	"SQ_INSTS_VALU_CVT":            {0, 0, 41, 41, 41, 0, 0, 0},
	"SQ_INSTS_VALU_FMA_F16":        {0, 0, 29, 29, 29, 0, 0, 0},
	"SQ_INSTS_VALU_FMA_F32":        {0, 0, 33, 33, 33, 0, 0, 0},
	"SQ_INSTS_VALU_FMA_F64":        {0, 0, 37, 37, 37, 0, 0, 0},
	"SQ_INSTS_VALU_INT32":          {0, 0, 39, 39, 39, 0, 0, 0},
	"SQ_INSTS_VALU_INT64":          {0, 0, 40, 40, 40, 0, 0, 0},
	"SQ_INSTS_VALU_MFMA_BF16":      {0, 0, 44, 44, 44, 0, 0, 0},
	"SQ_INSTS_VALU_MFMA_F16":       {0, 0, 43, 43, 43, 0, 0, 0},
	"SQ_INSTS_VALU_MFMA_F32":       {0, 0, 45, 45, 45, 0, 0, 0},
	"SQ_INSTS_VALU_MFMA_F64":       {0, 0, 46, 46, 46, 0, 0, 0},
	"SQ_INSTS_VALU_MFMA_F6F4":      {0, 0, 0, 0, 49, 0, 0, 0},
	"SQ_INSTS_VALU_MFMA_F8":        {0, 0, 0, 48, 48, 0, 0, 0},
	"SQ_INSTS_VALU_MFMA_I8":        {0, 0, 42, 42, 42, 0, 0, 0},
	"SQ_INSTS_VALU_MFMA_MOPS_BF16": {0, 0, 49, 51, 52, 0, 0, 0},
	"SQ_INSTS_VALU_MFMA_MOPS_F16":  {0, 0, 48, 50, 51, 0, 0, 0},
	"SQ_INSTS_VALU_MFMA_MOPS_F32":  {0, 0, 50, 52, 53, 0, 0, 0},
	"SQ_INSTS_VALU_MFMA_MOPS_F64":  {0, 0, 51, 53, 54, 0, 0, 0},
	"SQ_INSTS_VALU_MFMA_MOPS_F6F4": {0, 0, 0, 0, 57, 0, 0, 0},
	"SQ_INSTS_VALU_MFMA_MOPS_F8":   {0, 0, 0, 55, 56, 0, 0, 0},
	"SQ_INSTS_VALU_MFMA_MOPS_I8":   {0, 0, 47, 49, 50, 0, 0, 0},
	"SQ_INSTS_VALU_MFMA_MOPS_XF32": {0, 0, 0, 0, 55, 0, 0, 0},
	"SQ_INSTS_VALU_MFMA_XF32":      {0, 0, 0, 0, 47, 0, 0, 0},
	"SQ_INSTS_VALU_MUL_F16":        {0, 0, 28, 28, 28, 0, 0, 0},
	"SQ_INSTS_VALU_MUL_F32":        {0, 0, 32, 32, 32, 0, 0, 0},
	"SQ_INSTS_VALU_MUL_F64":        {0, 0, 36, 36, 36, 0, 0, 0},
	"SQ_INSTS_VALU_TRANS_F16":      {0, 0, 30, 30, 30, 0, 0, 0},
	"SQ_INSTS_VALU_TRANS_F32":      {0, 0, 34, 34, 34, 0, 0, 0},
	"SQ_INSTS_VALU_TRANS_F64":      {0, 0, 38, 38, 38, 0, 0, 0},
	"SQ_INSTS_VMEM":                {0, 30, 55, 59, 61, 0, 0, 0},
	"SQ_INSTS_VMEM_RD":             {28, 29, 54, 58, 60, 0, 0, 0},
	"SQ_INSTS_VMEM_WR":             {27, 28, 53, 57, 59, 0, 0, 0},
	"SQ_INSTS_VSKIPPED":            {0, 41, 66, 71, 73, 0, 0, 0},
	"SQ_INSTS_WAVE32":              {0, 0, 0, 0, 0, 71, 70, 58},
	"SQ_INSTS_WAVE32_LDS":          {0, 0, 0, 0, 0, 74, 72, 60},
	"SQ_INSTS_WAVE32_VALU":         {0, 0, 0, 0, 0, 75, 73, 61},
	"SQ_ITEMS":                     {0, 14, 14, 14, 14, 0, 0, 0},
	"SQ_LDS_BANK_CONFLICT":         {93, 94, 121, 126, 142, 0, 0, 0},
	"SQ_LDS_IDX_ACTIVE":            {0, 99, 126, 131, 147, 0, 0, 0},
	"SQ_THREAD_CYCLES_VALU":        {85, 86, 113, 118, 134, 0, 0, 0},
	"SQ_WAIT_ANY":                  {0, 58, 85, 90, 106, 37, 35, 27},
	"SQ_WAIT_INST_ANY":             {0, 61, 88, 93, 109, 28, 26, 26},
	"SQ_WAVE32_INSTS":              {0, 0, 0, 0, 0, 84, 82, 70},
	"SQ_WAVE64_INSTS":              {0, 0, 0, 0, 0, 85, 83, 71},
	"SQ_WAVES":                     {4, 4, 4, 4, 4, 4, 4, 4},
	"SQ_WAVE_CYCLES":               {0, 47, 74, 79, 95, 26, 24, 24},
}

type otherEvent struct {
	block string
	event int
}

// otherEvents names the commonest events of other blocks, of those that have one number on all targets.
var otherEvents = map[otherEvent]string{{"GRBM", 0}: "GRBM_COUNT", {"GRBM", 2}: "GRBM_GUI_ACTIVE"}

// eventsOf gives the name of each of a target's sqEvents. SQ_WAVES has one number on every target.
func eventsOf(target string) map[int]string {
	events := map[int]string{4: "SQ_WAVES"}
	for column := len(families) - 1; column >= 0; column-- {
		if !strings.HasPrefix(target, families[column]) {
			continue
		}
		for name, numbers := range sqEvents {
			if numbers[column] != 0 {
				events[numbers[column]] = name
			}
		}
		break
	}
	return events
}
