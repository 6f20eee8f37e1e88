// The codebooks that define the IQ formats. Their entries are those of ggml (https://github.com/ggml-org/ggml, MIT
// licence, copyright the ggml authors), in the encoding that codebook.h describes.
#include "quant/codebook.h"

static const codebook_run iq1[] = {
    {0, "bbbbbcebdbefbbhebdbeebdbdafbbbaefdbdbdbbbagfbbhebdbeebdbeffedbb"},
    {222, "bbccbbdbkbbhfffddaofffbaahbbhbddaabaabbbbbbbicbbbbaabndlbfbbbca"},
    {455, "bffbdkbdbeebdbefdhebdbeebdbefbdeafhacfbdlbbbfebdbeebdbeffccebbb"},
    {710, "eebdbjabdeafbfdbdbaclbbecfbbbbbbbdbdfdaaaaaabbdhhbfbpbbheebdbbb"},
    {939, "bhfbbhfdbeabacdecaabbbaabdbbfdbcabaabbacdbdbbaabbbbbbbbaaeaaaab"},
    {1097, "bbaabbbaabbaabaabaabbfbaahaabbddbaabbbcaaacbabaafccbhdldhfbbbbd"},
    {1257, "baabbbffbjnbbdbcgaabdbaabaaddhcabbddbiggbgbbbbbbddbffdcjbdbeebb"},
    {1482, "beffccebdbeebbbbefbdfgadfbbbbaaheebffebbcebdbefdbffebbcebdbehbb"},
    {1723, "haabdbbbfhfbdcclfffbdbdbacdbbjbcabbbbbbfebeffffeafebdhjbdbeebdb"},
    {1975, "fbjebdbjbdbhcbdfjbdbfbbbfeebeaebdbjbdbefdbfebdbeebdbefdhldbbbbb"},
    {2237, "pdcddabbbdbaabbdbfbbbbaabaebbbbbdbbeaakfbbhfjbdddiejflcifbbbbaa"},
    {2476, "abbbbdbbbbeafcabdbbaabbddbbaabbabaaaacbaabdaabdbaabaebbbcceabbb"},
    {2613, "dbbbbcaababdbbdcddafbbhfcdegebdbdbbbffbbbffcacacabdbbdddbaaaabb"},
    {2801, "bacfbdbaadbbbppbbfbbddnjfbaabdbdbbdbdbdbaabfbhbfbcadbfbaabbaaaa"},
    {3015, "daabbbaabbaaaaaaaabbaabdbfbaabbddbdfbdbbhbdbbaabdbiebbcadiafbaa"},
    {3174, "accbbbbaabaaabaaaaabaaaabbfbbbaabcbadbaaaabbaaaaababbaabbaaaaaa"},
    {3274, "baaaaaaaaaabaaaaabbacaaabaaaacbaabbaaabaacbababaaaaaaaccaaaaaaa"},
    {3360, "aaaaabbacdbaaaabcdcbaaaeaabbdbdgebbbbaaaabbaagebbbbdfcabdbbaabf"},
    {3511, "baabbaaaaaaaabbaabccccbaaaafhcgdadabfbaccaaadbbbbgcbaabblhbbfhf"},
    {3685, "aabbbbbcmhfbbbdbfacbfcccabfacdecbfdbldbkadhaacmfdhoabacbdbbbbbb"},
    {3925, "baabaabbhacbbaaaabbbdfbbbcabnaabbabaabcbaabgbabcabacbaaeefeeaab"},
    {4081, "bbbbaaabadbcbbddbaabcbcobffjbdbfffehebfdfbbbbacaadbaabbddcaeefb"},
    {4288, "cldambdbdbbdacggcbfdbdbjbdbeeabbbfebdbeebdbefbbbffbdbbbaaaebbfc"},
    {4521, "bbfebdbeebdbkbdfebdbeebdbmdlbgcdbbdndlfdbdfbbacbdbaabaeaabbbbbb"},
    {4763, "bbhndbffbdaadcabdcefgdfbdbeebdbbcfbdfcbbdbeebdbeaebbhfbbbbbbdbb"},
    {4999, "jbfebdbeebdbefbbmbdbeebdbefdaaffdbfbbhaefbbbffbbbbdbbbbbbbdeaba"},
    {5225, "bdbhbfbbdbbbffbdfhbbbbbbhbfhbkcbbddbhdhbbaaaabaabhbfaabdfbdbbaa"},
    {5439, "aabcccabbaabbaaaaaaaabbaabccbdaaaabaabbbbbbfdcbebfbacababfbeada"},
    {5573, "aahbbfjbffddbbacdaifdbfhbbbbbbbaabbdbbbbbbaabdbacbbfbbdbdhiihbb"},
    {5787, "dbdlfbaambdbeebdbefbbbkbdbeebdbeccbbbaobccbbbbjebcbmdbagddbefdb"},
    {6043, "ebdbeebdbqffbfcabbbcaaaf.bbbbbbhbdbfbaabfdbbaabdbbpfdcbchbccbaac"},
    {6284, "lddabcbbdbdbjbdbkbbbkbdbeebdbehdccfhddbdbkembdbjbdbkbbmbdbeebdb"},
};
const quant_codebook codebook_iq1 = {2048, 8, 3, {120, 128, 136}, iq1};

static const codebook_run iq2_xxs[] = {
    {0, "bbbbbbfbdbbbffdbfbflhbfdn.dllbr.jzbfjbfbdljbflfbdlntbjxbr.drfdbfld"},
    {516, "fbvxx..dj..rbfjhrlfdnflrhj.vj.xfldlt.p.f.hn..pbfr.bzd..p.t.rbfvphb.xh.vb...bbfrn.n.bt...r"},
    {1950, "l.v....v.zbffdbffhdjbfrr.bhdxhxhj.dfl.jpvj..h...dbfrd.x.pdj..d.frfdfb.jfxz.t..r...bbx..v.l.pj"},
    {3418, ".f..h..h..zfrx.d.n..d.d.jd...hb.t.....d........fbft.b.bll..l..tbfdnr.j.f.hvtr.l...d...j..vflf.tv.n..f.xtj.."
           ".j......x.r.....p.hv.d..v...r..........d.v"},
};
const quant_codebook codebook_iq2_xxs = {256, 8, 3, {8, 25, 43}, iq2_xxs};

static const codebook_run iq2_xs[] = {
    {0, "bbbbbbbbbbbbdbbbbbbbdbfbbbdbdbjbbbbbbbbbbfbbbdbffdbfrbbbdbfjbfd"},
    {216, "htbbbbbbbdbfbbbdbbdjbfrbbbdbfjbfjh.bbfndb.bxbbbbbbfdfbfflrhbbfr.bf"},
    {648, "rf.rdjbbbbbbbdbfbbbdbfhbbfrbbbdbfjbfrlbnbbdrr.jbbbdbfjbdblf.bbfr..bl"},
    {1168, ".vbfbpltvd.t..p.pbbbbbbbfjbfrrjbfrfp.ft.hxdbfpb..b.bj.flp..hdfbjvtn..flxl.ldbtb"},
    {2192, "bbbbbdbfbbbbbbfdfbfrbbbdbfjbfrdphbfbnb..bbbbdbdbjbfrlpbflf.rjhvf.tb"},
    {2682, "rdhh.hjtfp.f..zbbbdbffdbfr.bbfdnb.z.d.xbbfjhrjrhf.vf.n.fvhlph.h.bjb....fxbfrlhlt"},
    {3726, "...xn.dpn..xrd.r...j.z.x..l.hh.hbbbdbfhbbfrbvbbbbdrjf.lr.jbpfdbfbbnrpt.d.tt.l.bfpvjbv"},
    {4946, "...r.hfhjdbfrnpxt.b..vttdzff..l.lb.r...l.n.l..h.f.jbdbjh.t.tf.hdbdt.br.j.n.....nttjbd.vff..bb.tb.lp"},
};
const quant_codebook codebook_iq2_xs = {512, 8, 3, {8, 25, 43}, iq2_xs};

static const codebook_run iq2_s[] = {
    {0, "bbbbbbbbbbbbdbbbbbbbdbbbbbbbdbfddbbbbbbbbdbfbbbdbbbbdbdbfbbfbfb"},
    {166, "bdbfhbbbbbdndddhhbbbbbbbdbbbbbbbbbbbbbbbfbbbbdbdbfbbbbbbbbbdbdb"},
    {356, "bbbbbdbfbbbdbfjbbbbdndbdbfjbfrbbbdbbbbddbbbbbbbbdbfdhnbbfbbbdhd"},
    {600, "dbfjhrjbhdbj.hlbbbbbbbdbbdbbbdbbbbbbbdbbddbdbfbbbbbbbbbbbbdbbbbb"},
    {850, "bdbfbbbdbpbdbdfbfdfbpbfrbbbdbbbbdbdbbbbbbbdbfbbbdbfjbbbbbbbdbfb"},
    {1084, "bdbfjbfrdbdbfjbfrzbbbbbdbdhbbbdbfjbxbbbdbfjbfpvjfrn.nbbbdbbbbddb"},
    {1488, "fbbhfhdnbbfbbfhbbfbfjbfrhldbdfxbpdbbbbdbdbfbbbdbfjbfrdbdbfjbfnd"},
    {1864, "bfrp.ldfbpbfzrbbf..fvl.blbtbbbbbbbbbbbdbbbbbbbbbbbfbfdbdbfbbbdbbbbb"},
    {2290, "fbbbbbbbdbfbbbdbfjbfbbbffdbdbfjbxbbbbbbbbbbbbdbbbbbbbdbfbbbdbfj"},
    {2514, "bbbbbbdbfbbbdbfhbbfrbbbdbfjbfrvfbdbbbbdbfbbbdbflfrbbbdbfjbfrnnb"},
    {2844, "r..bbbbdbbbbbbbdbbbbbbbdbfbbbdbpbbbbbbbdbfbbbdbfjbfrdbdbfjbfpb.bbb"},
    {3166, "bbbbdbfbbbdbfjbfrbbbdbfjbfr.bbfnd..bbbbdbfjbfhj.bbfr..bp.ptdbbdbbbdbfd"},
    {3678, "dbflfrbbbdbfjbfrpnfrn.fhdbdbfjbfr.bbfrhpnp..npbf.ntlz...f.rhbbbdbdbdfbfb"},
    {4414, "bdhdfbpbdbbbbdbfbbbdbpbfpbddbbpbf.tbbbbbbbdhbbbdbfjbfrbbbdbfjbfr"},
    {4760, "tbfpb..bdfbpbf.lhbxv.zvblrhbdbbbbffbbbdbfjbfrdfbpbfh.lbfr.xdbbbdbfjbf"},
    {5400, "nnbfr.pdh.fp.hbfnd.zb.hd....brdddhfbbf.lf.bv.hfldb.ddbpdbfr.hnfp...x.zp.x.tt.bbjbd.jt"},
};
const quant_codebook codebook_iq2_s = {1024, 8, 3, {8, 25, 43}, iq2_s};

static const codebook_run iq3_xxs[] = {
    {0, "bbebdabgiybdbebgdcbgklhbbegbgbdjfndfabk.isteklbdfsp.ywtdbunpbebgb"},
    {536, "bbkaxbggb.ubebgg.hfbnimpkd.i.ndrsl..yn.fbgbebdci.ebbcbgg.adahbgfabmamtgd"},
    {1272, "d.gnxtj.a..qbkw.bgbgbumefbnikb.abemupor..iosffl.a.eru.nutknbld..ytoapfq.d.e.kk.g"},
    {2403, "u..ycbn.xwwhfpw.en.fh.o.ckd.ihw...a.rn.xpbn.c.f.d.k.jf..r.g.k.w.nn.xbbarp.rj.p.aevmnu.gp.ebr..p"},
};
const quant_codebook codebook_iq3_xxs = {256, 4, 8, {4, 12, 20, 28, 36, 44, 52, 62}, iq3_xxs};

static const codebook_run iq3_s[] = {
    {0, "aacbaaabbbadfebcbbbebgccaaabdadccdbdgmdefadbacccdcdfcbbbmchfdcb"},
    {217, "bcfdbmbdckdbcffcfojblbdefdboekcbnqogbblbdemdtaabdabbbabgcbnbcif"},
    {577, "bcbdegcfgbnfbjcbadffcjcjgccacffadeqfkbebmbgdbdugcfgbo.mdcmb.abebg"},
    {989, "dqfhabbbabbbcbdabgbbcbmacbcbfcdccdcfgxccjbegbjdjcdbcdibebgfnkfi"},
    {1299, "gcdycgeimakmhbej.bdtdmbkezgbbbcgbbebcbjfhbbgebmpjdbjfjblygdebdai"},
    {1763, "dfnhfedgqfdmgbkejjmss.fbmbk.idffdccggpjebbgfeffdtbeedjeocflebebgd"},
    {2304, "brkaylbj.gyqtxekkfyfdfndcclfebbegi.ffijefmweaomelffcljl.jlsb..c.fbn..cb"},
    {3085, "lbuppg.cvrfkefhleo..anoncytu.a.ob..adciblblfpgkob.bcdfcgqyxcnvdfex.pp.fw.m"},
};
const quant_codebook codebook_iq3_s = {512, 4, 8, {1, 3, 5, 7, 9, 11, 13, 15}, iq3_s};
