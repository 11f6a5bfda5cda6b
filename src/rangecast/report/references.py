"""The works that a report may cite, by the words with which it cites them."""

REFERENCES = {
    "Allouche et al. 2006": "Allouche, O., Tsoar, A. & Kadmon, R. (2006) Assessing the accuracy of "
    "species distribution models: prevalence, kappa and the true skill statistic (TSS). Journal of "
    "Applied Ecology 43: 1223–1232.",
    "Anderson et al. 2003": "Anderson, R.P., Lew, D. & Peterson, A.T. (2003) Evaluating predictive "
    "models of species' distributions: criteria for selecting optimal models. Ecological Modelling "
    "162: 211–232.",
    "Araújo & New 2007": "Araújo, M.B. & New, M. (2007) Ensemble forecasting of species "
    "distributions. Trends in Ecology & Evolution 22: 42–47.",
    "Bohl et al. 2019": "Bohl, C.L., Kass, J.M. & Anderson, R.P. (2019) A new null model approach "
    "to quantify performance and significance for ecological niche models of species "
    "distributions. Journal of Biogeography 46: 1101–1111.",
    "Bolker et al. 2009": "Bolker, B.M., Brooks, M.E., Clark, C.J. et al. (2009) Generalized "
    "linear mixed models: a practical guide for ecology and evolution. Trends in Ecology & "
    "Evolution 24: 127–135.",
    "Breiman 2001": "Breiman, L. (2001) Random forests. Machine Learning 45: 5–32.",
    "Brier 1950": "Brier, G.W. (1950) Verification of forecasts expressed in terms of probability. "
    "Monthly Weather Review 78: 1–3.",
    "Elith et al. 2008": "Elith, J., Leathwick, J.R. & Hastie, T. (2008) A working guide to "
    "boosted regression trees. Journal of Animal Ecology 77: 802–813.",
    "Fielding & Bell 1997": "Fielding, A.H. & Bell, J.F. (1997) A review of methods for the "
    "assessment of prediction errors in conservation presence/absence models. Environmental "
    "Conservation 24: 38–49.",
    "Hirzel et al. 2006": "Hirzel, A.H., Le Lay, G., Helfer, V., Randin, C. & Guisan, A. (2006) "
    "Evaluating the ability of habitat suitability models to predict species presences. Ecological "
    "Modelling 199: 142–152.",
    "Linnenbrink et al. 2024": "Linnenbrink, J., Milà, C., Ludwig, M. & Meyer, H. (2024) kNNDM CV: "
    "k-fold nearest-neighbour distance matching cross-validation for map accuracy estimation. "
    "Geoscientific Model Development 17: 5897–5912.",
    "McCullagh & Nelder 1989": "McCullagh, P. & Nelder, J.A. (1989) Generalized Linear Models, 2nd "
    "edition. Chapman and Hall, London.",
    "Muscarella et al. 2014": "Muscarella, R., Galante, P.J., Soley-Guardia, M. et al. (2014) "
    "ENMeval: an R package for conducting spatially independent evaluations and estimating optimal "
    "model complexity for Maxent ecological niche models. Methods in Ecology and Evolution 5: "
    "1198–1205.",
    "Nix 1986": "Nix, H.A. (1986) A biogeographic analysis of Australian elapid snakes. In "
    "Longmore, R. (ed.) Atlas of Elapid Snakes of Australia, pp. 4–15. Australian Flora and Fauna "
    "Series 7.",
    "Peterson et al. 2008": "Peterson, A.T., Papeş, M. & Soberón, J. (2008) Rethinking receiver "
    "operating characteristic analysis applications in ecological niche modeling. Ecological "
    "Modelling 213: 63–72.",
    "Phillips et al. 2017": "Phillips, S.J., Anderson, R.P., Dudík, M., Schapire, R.E. & Blair, "
    "M.E. (2017) Opening the black box: an open-source release of Maxent. Ecography 40: 887–893.",
    "Roberts et al. 2017": "Roberts, D.R. et al. (2017) Cross-validation strategies for data with "
    "temporal, spatial, hierarchical, or phylogenetic structure. Ecography 40: 913–929.",
    "Rubin 1981": "Rubin, D.B. (1981) The Bayesian bootstrap. Annals of Statistics 9: 130–134.",
    "Stockwell & Peters 1999": "Stockwell, D. & Peters, D. (1999) The GARP modelling system: "
    "problems and solutions to automated spatial prediction. International Journal of Geographical "
    "Information Science 13: 143–158.",
    "Tibshirani 1996": "Tibshirani, R. (1996) Regression shrinkage and selection via the lasso. "
    "Journal of the Royal Statistical Society, Series B 58: 267–288.",
    "Venables & Ripley 2002": "Venables, W.N. & Ripley, B.D. (2002) Modern Applied Statistics with "
    "S, 4th edition. Springer, New York.",
    "Wenger & Olden 2012": "Wenger, S.J. & Olden, J.D. (2012) Assessing transferability of "
    "ecological models: an underappreciated aspect of statistical validation. Methods in Ecology "
    "and Evolution 3: 260–267.",
    "Wood 2011": "Wood, S.N. (2011) Fast stable restricted maximum likelihood and marginal "
    "likelihood estimation of semiparametric generalized linear models. Journal of the Royal "
    "Statistical Society, Series B 73: 3–36.",
    "Zurell et al. 2020": "Zurell, D., Franklin, J., König, C. et al. (2020) A standard protocol "
    "for reporting species distribution models. Ecography 43: 1261–1277.",
}


def cited_in(text: str) -> list[str]:
    """The references of the works that some text cites, in alphabetical order."""
    return [reference for citation, reference in REFERENCES.items() if citation in text]
