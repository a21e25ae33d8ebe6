<PcGts><Page imageFilename="page.png" imageWidth="90" imageHeight="408"><TextRegion>
<TextLine id="l0"><Coords points="4,0 86,4 86,33 4,30"/><TextEquiv><Unicode>8652</Unicode></TextEquiv></TextLine>
<TextLine id="l1"><Coords points="4,34 86,38 86,67 4,64"/><TextEquiv><Unicode>3000</Unicode></TextEquiv></TextLine>
<TextLine id="l2"><Coords points="4,68 86,72 86,101 4,98"/><TextEquiv><Unicode>1869</Unicode></TextEquiv></TextLine>
<TextLine id="l3"><Coords points="4,102 86,106 86,135 4,132"/><TextEquiv><Unicode>5697</Unicode></TextEquiv></TextLine>
<TextLine id="l4"><Coords points="4,136 86,140 86,169 4,166"/><TextEquiv><Unicode>6559</Unicode></TextEquiv></TextLine>
<TextLine id="l5"><Coords points="4,170 86,174 86,203 4,200"/><TextEquiv><Unicode>2860</Unicode></TextEquiv></TextLine>
<TextLine id="l6"><Coords points="4,204 86,208 86,237 4,234"/><TextEquiv><Unicode>3850</Unicode></TextEquiv></TextLine>
<TextLine id="l7"><Coords points="4,238 86,242 86,271 4,268"/><TextEquiv><Unicode>7781</Unicode></TextEquiv></TextLine>
<TextLine id="l8"><Coords points="4,272 86,276 86,305 4,302"/><TextEquiv><Unicode>0805</Unicode></TextEquiv></TextLine>
<TextLine id="l9"><Coords points="4,306 86,310 86,339 4,336"/><TextEquiv><Unicode>0244</Unicode></TextEquiv></TextLine>
<TextLine id="l10"><Coords points="4,340 86,344 86,373 4,370"/><TextEquiv><Unicode>4001</Unicode></TextEquiv></TextLine>
<TextLine id="l11"><Coords points="4,374 86,378 86,407 4,404"/><TextEquiv><Unicode>0656</Unicode></TextEquiv></TextLine>
</TextRegion></Page></PcGts>
